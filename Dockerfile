FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package tsdb

FROM debian:bookworm-slim
RUN useradd --system --uid 999 --user-group --home-dir /var/lib/tidemark tidemark \
    && install -d -o tidemark -g tidemark -m 0750 /var/lib/tidemark
COPY --from=build /source/target/release/tsdb /usr/local/bin/
COPY LICENSE-APACHE LICENSE-MIT ui/dist/licenses.txt /usr/share/doc/tidemark/
USER 999:999
# Makes /var/lib/tidemark the default data directory, for the daemon and for `docker exec ... tsdb`.
ENV XDG_DATA_HOME=/var/lib
VOLUME /var/lib/tidemark
EXPOSE 4242
ENTRYPOINT ["tsdb"]
# Every interface of the container. What `docker run --publish` names decides who can reach it.
CMD ["tsd", "--bind=0.0.0.0"]
