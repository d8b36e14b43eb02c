from helpers.blurring import blur  # noqa: F401
from helpers.detect_fixtures import detector, in_scratch_folder, photos, run  # noqa: F401
