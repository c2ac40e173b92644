"""Parallel-beam tomography: projections of an image at fixed angles, and reconstruction from them.

The geometry is that of `skimage.transform.radon`, with angles in degrees. A sinogram has one row
for each detector bin and one column for each angle.
"""

from projpursuit.tomography._functions import back_project, project, reconstruct
from projpursuit.tomography._result import Reconstruction

__all__ = ["Reconstruction", "back_project", "project", "reconstruct"]
