# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
services:
  api: &gpu
    build:
      args:
        DEVICE: cuda
    environment:
      TREX_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
  worker: *gpu
