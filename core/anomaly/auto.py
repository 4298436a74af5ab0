from ..outliers.auto import fit as fit
