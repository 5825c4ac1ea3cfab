from .autoencoder.model import load_model as load_model
from .autoencoder.training import train as train
from .disentangling.pipeline import disentangle as disentangle
from .face_space.space import space as space
from .lifting.pipeline import lift as lift
from .lifting.pipeline import train_lift as train_lift
from .registration.pipeline import register as register
