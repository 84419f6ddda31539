# docker build .                            for the CPU
# docker build --build-arg DEVICE=cuda .    for NVIDIA GPUs: torch brings CUDA, and the host the driver
FROM python:3.11-slim AS build
ARG DEVICE=cpu
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 VIRTUAL_ENV=/opt/trex
WORKDIR /source
RUN pip install --no-cache-dir uv && uv venv "$VIRTUAL_ENV"
COPY pyproject.toml constraints.txt ./
RUN if [ "$DEVICE" = cpu ]; then export UV_TORCH_BACKEND=cpu; fi \
    && uv pip install --requirements pyproject.toml --constraints constraints.txt
COPY . .
RUN uv pip install --no-deps .
# The searches are compiled for this processor. On another kind, the first start compiles them into /data.
RUN cd / && /opt/trex/bin/python -c "import core.explainer, core.warming; core.warming.warm_up()"

FROM python:3.11-slim
# LightGBM, which fits refits of trees, needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home trex && install -d -o trex -m 700 /data
COPY --from=build /opt/trex /opt/trex
ENV PATH=/opt/trex/bin:$PATH TREX_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/trex
VOLUME /data
EXPOSE 8000
# Docker passes the host's HTTP_PROXY into containers, and the check must not go through it.
# The start period is as long as a worker may take to start, which leaves room for compiling.
HEALTHCHECK --interval=10s --timeout=5s --start-period=300s \
    CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/health/ready', timeout=4)"]
CMD ["trex", "serve", "--host", "0.0.0.0"]
