# One worker per image: docker build --build-arg BROKER=kafka|amqp|nats .
ARG NODE_IMAGE=node:24-slim

FROM ${NODE_IMAGE} AS build
ARG BROKER
RUN test -n "${BROKER}" || { echo "Pass --build-arg BROKER=kafka, amqp or nats"; exit 1; }
WORKDIR /source
COPY . .
RUN node tools/repo/build.js repo "${BROKER}-worker" \
    && node tools/repo/dist/stage-worker.js "${BROKER}" /app

FROM ${NODE_IMAGE}
ARG BROKER
ENV NODE_ENV=production ACKLAST_LISTEN=0.0.0.0:9464
COPY --from=build /app /app
WORKDIR /app/apps/${BROKER}-worker
USER node
EXPOSE 9464
HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:' + process.env.ACKLAST_LISTEN.split(':').pop() + '/healthz').then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["node", "dist/main.js"]
