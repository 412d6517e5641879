# The image that the other examples call loadline:0.1.0. From the repository's root:
#     docker build -f examples/ci/Dockerfile -t loadline:0.1.0 .
FROM nvidia/cuda:13.0.0-devel-ubuntu24.04 AS build
COPY . /source
RUN rm -rf /source/build && /source/dev build

FROM nvidia/cuda:13.0.0-base-ubuntu24.04
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git libcurl4t64 libgit2-1.7 \
    libjansson4 libpcre2-8-0 libsqlite3-0 libssl3t64 libyaml-0-2 libzstd1 && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/build/release/bin/ /usr/local/bin/
