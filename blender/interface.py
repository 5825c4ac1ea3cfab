"""The preference, the scene's settings, and the panel in the 3D viewport's sidebar."""

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, PointerProperty, StringProperty
from bpy.types import AddonPreferences, Context, Panel, PropertyGroup

from .operators import Cancel, MakeLevels, Running, ShowSaliency

_LEVELS = "Separate levels with commas"
_KINDS = (
    ("ratio", "Ratio", "A share of the character's triangles"),
    ("triangles", "Triangles", "The most triangles for the whole character"),
    ("max_error", "Error", "A bound on the visible error of the face, the hands and the body"),
)


class Preferences(AddonPreferences):
    bl_idname = __package__
    program: StringProperty(name="Program", subtype="FILE_PATH", description="mien's path. If empty, PATH is searched")

    def draw(self, context: Context) -> None:
        self.layout.prop(self, "program", placeholder="The mien on PATH")


class Settings(PropertyGroup):
    kind: EnumProperty(name="Budget", items=_KINDS)
    ratio: StringProperty(name="Ratio", default="50%, 25%", description=_LEVELS)
    triangles: StringProperty(name="Triangles", default="8000, 2000", description=_LEVELS)
    max_error: StringProperty(name="Error", default="0.04", description=_LEVELS)
    strength: FloatProperty(name="Strength", default=1, min=0, max=3, description="At 0 triangles are spread evenly")
    symmetric: BoolProperty(name="Symmetric", description="Keep a symmetric mesh symmetric")
    painted: BoolProperty(
        name="Use Painted Saliency", default=True, description="Follow the vertex group, if it exists"
    )


class Sidebar(Panel):
    bl_idname, bl_label, bl_category = "MIEN_PT_levels", "Levels of Detail", "mien"
    bl_space_type, bl_region_type = "VIEW_3D", "UI"

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.mien
        layout.row().prop(settings, "kind", expand=True)
        layout.prop(settings, settings.kind, text="")
        for name in ("strength", "symmetric", "painted"):
            layout.prop(settings, name)
        if Running.run:
            layout.label(text=Running.status, icon="TIME")
            layout.operator(Cancel.bl_idname, icon="CANCEL")
        else:
            layout.operator(MakeLevels.bl_idname, icon="MOD_DECIM")
            layout.operator(ShowSaliency.bl_idname, icon="WPAINT_HLT")


_CLASSES = (Preferences, Settings, MakeLevels, ShowSaliency, Cancel, Sidebar)


def register() -> None:
    for kind in _CLASSES:
        bpy.utils.register_class(kind)
    bpy.types.Scene.mien = PointerProperty(type=Settings)


def unregister() -> None:
    Running.stop()
    del bpy.types.Scene.mien
    for kind in reversed(_CLASSES):
        bpy.utils.unregister_class(kind)
