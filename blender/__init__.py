"""mien in Blender. The work is done by the outside `mien` program, since it needs a newer NumPy than Blender has.

`bpy` is imported only on registration, so the modules that do not use it can be tested without Blender.
"""


def register() -> None:
    from . import interface

    interface.register()


def unregister() -> None:
    from . import interface

    interface.unregister()
