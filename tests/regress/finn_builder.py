"""In FINN's environment: its builder's steps before Vivado, on the build.yaml in this folder."""

import os
import sys
from enum import Enum
from pathlib import Path
from unittest.mock import MagicMock

# The builder imports these for other steps, and the environment leaves them out.
UNUSED = ["torch", "torch.nn", "torch.nn.functional", "mip", "pandas", "networkx"]
UNUSED += ["finn.xsi", "finn.builder.passes", "finn.qor.estimator"]


def main(path):
    Path("settings.yaml").write_text("{}\n")
    os.environ |= {"FINN_SETTINGS": "settings.yaml", "FINN_BUILD_DIR": str(Path.cwd())}
    from finn.util.settings import initialize_dummy_settings

    initialize_dummy_settings()
    sys.modules |= {name: MagicMock() for name in UNUSED}
    sys.modules["mip"].SearchEmphasis = Enum("SearchEmphasis", ["DEFAULT"])
    sys.modules["finn.builder.passes"].step_passes_frontend = main
    sys.modules["finn.qor.estimator"].MODEL_DIR_ENV_VAR = "FINN_QOR_MODEL_DIR"
    from finn.builder import build_dataflow_config as config
    from finn.builder import build_dataflow_steps as steps
    from qonnx.core.modelwrapper import ModelWrapper

    del sys.modules["torch"]
    settings = config.DataflowBuildConfig.construct_from(Path("build.yaml"))
    graph = ModelWrapper(path)
    Path(settings.output_dir).mkdir()
    for name in config.estimate_only_dataflow_steps:
        graph = getattr(steps, name)(graph, settings)


main(sys.argv[1])
