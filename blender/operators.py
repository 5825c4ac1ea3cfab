"""The operators. From the interface they are modal and leave Blender usable; from a script they wait for mien."""

import time
from typing import Any, ClassVar

import bpy
from bpy.types import Context, Event, Object, Operator

from .character import selected_meshes
from .export import export
from .levels import add_levels
from .program import SOURCE, Failure, Run, lod_arguments, saliency_arguments
from .saliency import GROUP_NAME, show_map, write_map

MODES = ("OBJECT", "POSE", "PAINT_WEIGHT")  # in the others, a mesh's data may be out of date
_ADDS_FACES = ("ARRAY", "BEVEL", "MIRROR", "MULTIRES", "NODES", "SOLIDIFY", "SUBSURF")


class Running:
    """The run in progress, of which there is at most one."""

    run: ClassVar[Run | None] = None
    status: ClassVar[str] = ""

    @classmethod
    def stop(cls) -> None:
        if cls.run:
            cls.run.close()
        cls.run, cls.status = None, ""


class _OverMien:
    """Exports the character, runs mien, and applies the result as one undo step."""

    bl_options: ClassVar[set[str]] = {"UNDO"}
    doing: ClassVar[str]
    report: Any

    def prepare(self, context: Context, meshes: list[Object], run: Run) -> list[str]:
        """Write mien's inputs, and return its arguments."""
        raise NotImplementedError

    def apply(self, context: Context, answer: dict[str, Any], run: Run) -> str:
        """Change the scene, and return a line that says how."""
        raise NotImplementedError

    @classmethod
    def poll(cls, context: Context) -> bool:
        return Running.run is None and context.mode in MODES and bool(context.selected_objects)

    def execute(self, context: Context) -> set[str]:
        return self._finish(context) if self._start(context) else {"CANCELLED"}

    def invoke(self, context: Context, event: Event) -> set[str]:
        if not self._start(context):
            return {"CANCELLED"}
        self._timer = context.window_manager.event_timer_add(0.25, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[str]:
        if Running.run is not self._run or (event.type, event.value) == ("ESC", "PRESS"):
            self.cancel(context)
            self.report({"INFO"}, "Cancelled")
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        if self._run.busy or context.mode not in MODES:
            doing = f"{self.doing}: {time.monotonic() - self._run.began:.0f} s"
            _show_status(context, doing if self._run.busy else "Go to Object Mode to get the result")
            return {"PASS_THROUGH"}
        try:
            return self._finish(context)
        finally:
            self.cancel(context)

    def cancel(self, context: Context) -> None:
        """Blender also calls this when it closes the window or opens another file."""
        if Running.run is self._run:
            Running.stop()
        context.window_manager.event_timer_remove(self._timer)
        _show_status(context, "")

    def _start(self, context: Context) -> bool:
        try:
            if not (meshes := selected_meshes(context)):
                raise Failure("Select a character: its armature, or one of its meshes")
            self._run = Run(bpy.path.abspath(context.preferences.addons[__package__].preferences.program))
            self._run.start(self.prepare(context, meshes, self._run))
        except (Failure, OSError) as error:
            self.report({"ERROR"}, str(error))
            return False
        Running.run = self._run
        return True

    def _finish(self, context: Context) -> set[str]:
        try:
            answer, warnings = self._run.result()
            self.report({"INFO"}, self.apply(context, answer, self._run))
        except Failure as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        finally:
            Running.stop()
        for warning in warnings:
            self.report({"WARNING"}, warning)
        return {"FINISHED"}


def _show_status(context: Context, text: str) -> None:
    Running.status = text
    if context.workspace:
        context.workspace.status_text_set(f"mien. {text}. Esc cancels." if text else None)
    for area in context.screen.areas if context.screen else ():
        for region in area.regions:
            if region.type == "UI":
                region.tag_redraw()


class MakeLevels(_OverMien, Operator):
    """Make levels of detail of the selected character, on its own armature and materials"""

    bl_idname, bl_label, doing = "mien.make_levels", "Make Levels", "Simplifying"

    def prepare(self, context: Context, meshes: list[Object], run: Run) -> list[str]:
        settings = context.scene.mien
        painted = settings.painted and any(GROUP_NAME in item.vertex_groups for item in meshes)
        self._records = export(context, meshes, run.folder / SOURCE, numbered=painted)
        if painted:
            write_map(self._records, run.folder)
        if names := [item.name for item in meshes if any(one.type in _ADDS_FACES for one in item.modifiers)]:
            self.report({"WARNING"}, f"The budget does not count the faces that modifiers add to {', '.join(names)}")
        return lod_arguments(
            settings.kind.replace("_", "-"), getattr(settings, settings.kind), strength=settings.strength,
            symmetric=settings.symmetric, painted=painted,
        )  # fmt: skip

    def apply(self, context: Context, answer: dict[str, Any], run: Run) -> str:
        add_levels(context, self._records, answer["lods"], run.folder)
        counts = " and ".join(f"{row['triangles']:,}" for row in answer["lods"])
        return f"Made {counts} triangles from {answer['source_triangles']:,}"


class ShowSaliency(_OverMien, Operator):
    """Write where viewers look into a vertex group to paint on. This replaces what was painted there"""

    bl_idname, bl_label, doing = "mien.show_saliency", "Show Saliency", "Finding the face"

    def prepare(self, context: Context, meshes: list[Object], run: Run) -> list[str]:
        self._records = export(context, meshes, run.folder / SOURCE, numbered=True)
        return saliency_arguments()

    def apply(self, context: Context, answer: dict[str, Any], run: Run) -> str:
        show_map(self._records, run.folder)
        return f'Paint the vertex group "{GROUP_NAME}" in Weight Paint mode, and make the levels again'


class Cancel(Operator):
    """Stop mien, and leave the scene as it is"""

    bl_idname, bl_label = "mien.cancel", "Cancel"

    def execute(self, context: Context) -> set[str]:
        Running.stop()
        return {"FINISHED"}
