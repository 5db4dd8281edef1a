"""A Prefect server on loopback that ends with its parent: `python -m … PARENT PORT`."""

import sys

from lesionscore.execution import end_with

if __name__ == "__main__":
    import uvicorn
    from prefect.server.api.server import create_app

    end_with(int(sys.argv[1]))
    uvicorn.run(create_app(), host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
