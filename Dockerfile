FROM python:3.15-slim AS build

# cuda12 runs on driver 525 or newer; the image also runs where there is no GPU.
ARG EXTRAS=cuda12
COPY pyproject.toml README.md LICENSE /source/
COPY gpu_gp /source/gpu_gp
COPY kernels /source/kernels
RUN python -m venv /opt/gpu-gp && /opt/gpu-gp/bin/pip install --no-cache-dir "/source[${EXTRAS}]"

FROM python:3.15-slim

COPY --from=build /opt/gpu-gp /opt/gpu-gp
# Nothing needs a writable folder, so that --read-only and any --user work.
ENV PATH=/opt/gpu-gp/bin:$PATH \
    GPU_GP_CACHE_DIR=/opt/gpu-gp/cache \
    CUPY_CACHE_DIR=/opt/gpu-gp/cache \
    CUPY_CACHE_IN_MEMORY=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN gpu-gp run mux11 --seed 1 --backend cpu \
    && gpu-gp run mux20 --seed 1 --backend cpu \
    && printf 'x,y\n1,3\n2,5\n4,9\n5,11\n' >/tmp/line.csv && gpu-gp run /tmp/line.csv --backend cpu \
    && rm /tmp/line.csv \
    && chmod -R a+rX /opt/gpu-gp/cache \
    && install -d -o 10001 -g 10001 /data

USER 10001:10001
WORKDIR /data
ENTRYPOINT ["gpu-gp"]
CMD ["--help"]
