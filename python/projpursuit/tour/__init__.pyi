from ._functions import between as between
from ._functions import grand as grand
from ._functions import guided as guided
from ._tour import Tour as Tour
from ._widget import Viewer as Viewer
