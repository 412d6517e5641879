# The image that the other examples call loadline:0.2.0. From the repository's root:
#     docker build -f examples/ci/Dockerfile -t loadline:0.2.0 .
FROM nvidia/cuda:13.0.0-devel-ubuntu24.04 AS build
COPY . /source
RUN rm -rf /source/build && cp "$(/source/dev package)" /loadline.deb

FROM nvidia/cuda:13.0.0-base-ubuntu24.04
RUN --mount=from=build,source=/loadline.deb,target=/tmp/loadline.deb apt-get update && \
    apt-get install -y --no-install-recommends /tmp/loadline.deb && rm -rf /var/lib/apt/lists/*
