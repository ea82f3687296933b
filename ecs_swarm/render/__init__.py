"""Pictures and the window: the only code that imports arcade and pyglet.

Call `startup.load_arcade` before importing a module that draws.
"""
