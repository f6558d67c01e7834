"""Estimates the cycles of whole models on Arm cores, under an emulator. Run it as ./dev bench --arm."""
