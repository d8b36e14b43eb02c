"""Files, folders, archives and URLs, as one stream of inputs."""
