from .at_rest import resting as resting
from .posing import pose as pose
from .reading import read as read
from .training import train as train
