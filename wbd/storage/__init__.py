"""Writing files and directories: wbd replaces only what it wrote or was told to replace, never an input."""
