FROM python:3.15-slim AS build

# cuda12 runs on driver 525 or newer; the image also runs where there is no GPU.
ARG EXTRAS=cuda12
COPY pyproject.toml README.md LICENSE /source/
COPY gpu_gp /source/gpu_gp
COPY kernels /source/kernels
RUN python -m venv /opt/gpu-gp \
    && /opt/gpu-gp/bin/pip install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}"

FROM python:3.15-slim

COPY --from=build /opt/gpu-gp /opt/gpu-gp
# Any --user may write to /cache, so a volume there keeps compiled code from one start to the next.
# Nothing needs it to be writable, so --read-only works too.
ENV PATH=/opt/gpu-gp/bin:$PATH \
    GPU_GP_CACHE_DIR=/cache/cpu \
    CUPY_CACHE_DIR=/cache/gpu \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN gpu-gp run mux11 --seed 1 --backend cpu \
    && gpu-gp run mux20 --seed 1 --backend cpu \
    && printf 'x,y\n1,3\n2,5\n4,9\n5,11\n' >/tmp/line.csv && gpu-gp run /tmp/line.csv --backend cpu \
    && rm /tmp/line.csv \
    && mkdir /cache/gpu && chmod -R a+rwX /cache \
    && install -d -o 10001 -g 10001 /data

USER 10001:10001
WORKDIR /data
ENTRYPOINT ["gpu-gp"]
CMD ["--help"]
