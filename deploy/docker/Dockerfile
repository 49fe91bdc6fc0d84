# From the repository's root: docker build -f deploy/docker/Dockerfile -t dmlsbm .
FROM python:3.14-slim

RUN --mount=source=pyproject.toml,target=/source/pyproject.toml \
    --mount=source=README.md,target=/source/README.md \
    --mount=source=dmlsbm,target=/source/dmlsbm \
    pip install --no-cache-dir "/source[all]"

# Any user can write to /tmp.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba
# Dask has workers give freed memory back at once, which slows the streaming of blocks.
ENV DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON="{'MALLOC_TRIM_THRESHOLD_': None}"
RUN useradd --uid 1000 --no-create-home dmlsbm && install -d -o dmlsbm /data
USER 1000
WORKDIR /data
CMD ["dmlsbm", "--help"]
