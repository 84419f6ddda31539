"""A small table of points, and the features that it takes."""

from tests.core.models.formats.scoring import category, number

CARD = """feature,bin,points
base,,500
age,"(-inf, 25.5)",10
age,"[25.5, 40]",20.5
age,"(40, inf)",30
age,-9,1
age,Missing,2
home,own,7
home,"rent, shared",-3
home,*,4
"""
FEATURES = [category("home", ["rent, shared", "boat", "own"]), number("age")]
