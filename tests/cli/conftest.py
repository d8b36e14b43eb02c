from helpers.detect_fixtures import detector, in_scratch_folder, photos, run  # noqa: F401
