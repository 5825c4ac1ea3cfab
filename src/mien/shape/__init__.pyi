from .autoencoder.model import load_model as load_model
from .autoencoder.training import train as train
from .disentangling import disentangle as disentangle
from .face_space import space as space
from .lifting import lift as lift
from .lifting import train_lift as train_lift
from .registering import register as register
