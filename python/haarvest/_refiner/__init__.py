"""The refiner: a small network that rescores a scan's best boxes, names their classes and fits their edges."""
