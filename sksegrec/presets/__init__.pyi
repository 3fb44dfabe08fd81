from .boundaries import make_boundary_pipeline as make_boundary_pipeline
from .pipeline import ImagePipeline as ImagePipeline
from .trees import make_tree_pipeline as make_tree_pipeline
