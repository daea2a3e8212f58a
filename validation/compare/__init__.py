"""Are two log densities proportional? If not, by how much, and could it be rounding?"""
