from .posing.poser import pose as pose
from .reading.reader import read as read
from .reading.training import train as train
from .resting_face.survey import resting as resting
