"""Score medical-imaging AI under versioned rules. The Python interface is `lesionscore.api`."""

import os

__version__ = "0.1.0"

# These libraries report usage unless told otherwise before their import.
os.environ.update(
    DVC_NO_ANALYTICS="1",
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    GX_ANALYTICS_ENABLED="false",
)
