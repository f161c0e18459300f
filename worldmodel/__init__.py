"""Every `worldmodel` command, as a Python function. `import` is `import_`."""

from worldmodel.commands.collect import collect
from worldmodel.commands.demo import demo
from worldmodel.commands.evaluate import evaluate
from worldmodel.commands.export import export
from worldmodel.commands.fit import fit
from worldmodel.commands.import_ import import_
from worldmodel.commands.inspect import inspect
from worldmodel.commands.learn import learn
from worldmodel.commands.plan import plan
from worldmodel.commands.play import play
from worldmodel.commands.predict import predict
from worldmodel.commands.train import train

__all__ = [
    "collect",
    "demo",
    "evaluate",
    "export",
    "fit",
    "import_",
    "inspect",
    "learn",
    "plan",
    "play",
    "predict",
    "train",
]
