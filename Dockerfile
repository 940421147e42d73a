# The agent's image: the binary without the simulator, on a base with glibc and CA certificates and no shell.

ARG BUILD_IMAGE=docker.io/library/rust:1.95-trixie
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian13:nonroot

FROM ${BUILD_IMAGE} AS build
ARG PROFILE=image
# Packed relocations are a megabyte and a half less to read at each start.
ENV RUSTFLAGS="-C link-arg=-Wl,-z,pack-relative-relocs"
WORKDIR /src

# The dependencies alone, in a layer that lasts until the manifest or the lock file changes.
COPY Cargo.toml Cargo.lock ./
RUN mkdir src && echo 'fn main() {}' > src/main.rs \
    && cargo build --locked --no-default-features --features mimalloc --profile "$PROFILE"

# COPY keeps modification times, so cargo would take the empty program for the newer one.
COPY . .
RUN touch src/main.rs \
    && cargo install --locked --no-default-features --features mimalloc --profile "$PROFILE" --path . --root /out

FROM ${RUNTIME_IMAGE}
COPY --from=build /out/bin/steward /usr/local/bin/steward
USER 65532:65532
ENV STEWARD_CONFIG=/etc/steward/steward.yaml
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/steward"]
CMD ["serve"]
