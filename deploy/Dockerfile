# From the repository's root: docker build -f deploy/Dockerfile -t stream-hawkes .
FROM python:3.11-slim-bookworm

# Kernels for a generic CPU run on any node, and give the same digits on all of them.
ENV PATH=/opt/venv/bin:$PATH \
    NUMBA_CPU_NAME=generic \
    OPENBLAS_NUM_THREADS=1 \
    PYTHONUNBUFFERED=1

RUN --mount=type=bind,target=/source \
    python -m venv /opt/venv \
    && pip install --no-cache-dir /source \
    && NUMBA_CACHE_DIR=/opt/kernels python /source/deploy/compile_kernels.py \
    && chmod -R a+rX /opt/kernels
COPY --chmod=755 deploy/entrypoint /usr/local/bin/entrypoint

# /tmp is the only folder that must be writable.
USER 10001:10001
ENV HOME=/tmp \
    STREAM_HAWKES_HOST=0.0.0.0 \
    STREAM_HAWKES_PORT=8765 \
    STREAM_HAWKES_LOG_FORMAT=json
WORKDIR /tmp
EXPOSE 8765
ENTRYPOINT ["entrypoint", "stream-hawkes"]
CMD ["worker"]
