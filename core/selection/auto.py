from .forward import fit as fit
