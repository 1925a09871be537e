# The agent's image. From the top of the repository: docker build -f deploy/Dockerfile -t threadvitals:0.3.0 .
FROM debian:12-slim AS build
WORKDIR /source
COPY scripts/setup scripts/setup
RUN scripts/setup
COPY . .
RUN cmake --preset release -DBUILD_TESTING=OFF \
    && cmake --build build/release --parallel "$(nproc)" \
    && cmake --install build/release --prefix /installed --strip
# The packages of the libraries that the agent, its HTTP module and its helper program load.
RUN ldd /installed/bin/threadvitals /installed/lib/threadvitals-http-*.so /installed/lib/threadvitals-symbols-* \
    | awk '$2 == "=>" && $3 !~ /^\/installed/ { print "*/" $1 }' \
    | xargs dpkg-query --search | cut -d: -f1 | sort --unique >/packages

FROM debian:12-slim
COPY --from=build /packages /tmp/packages
# The last two are for an Alertmanager behind HTTPS, and for --debuginfod.
RUN apt-get update \
    && xargs --arg-file=/tmp/packages apt-get install --yes --no-remove --no-install-recommends \
        ca-certificates libdebuginfod1 \
    && rm -rf /var/lib/apt/lists/* /tmp/packages \
    && install --directory --mode=1777 /var/lib/threadvitals
COPY --from=build /installed /usr/local
RUN ldconfig
# Any user may run it. To read stacks with no capability, choose the target's user and group.
USER 65532:65532
ENV XDG_STATE_HOME=/var/lib
EXPOSE 10075
ENTRYPOINT ["threadvitals"]
CMD ["serve", "--instrumented", "--web.listen-address=:10075"]
