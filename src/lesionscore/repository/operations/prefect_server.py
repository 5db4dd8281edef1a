"""A Prefect server on loopback that ends with its parent: `python -m … PARENT PORT KIND`.

An `embedded` one serves a single run, so it has no scheduler and no pages.
"""

import sys

from lesionscore.execution import end_with

if __name__ == "__main__":
    parent, port, kind = sys.argv[1:]
    end_with(int(parent))

    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=kind == "embedded")
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")
