"""Fail if a module of the package imports itself by any way, even for type checking alone."""

import graphlib
import sys

import grimp

graph = grimp.build_graph("tfagents_lite", cache_dir=None)
imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
try:
    graphlib.TopologicalSorter(imports).prepare()
except graphlib.CycleError as error:
    sys.exit(f"These modules import each other in a circle: {' <- '.join(error.args[1])}")
