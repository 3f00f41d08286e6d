# The Bundle operator. No test builds this image: see docs/guides/install-bundles.md.
FROM node:22-alpine AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN node scripts/build.js --command-only

FROM node:22-alpine
RUN apk add --no-cache ca-certificates git helm kustomize openssh-client tini
# package.json tells Node that the bundle is made of modules.
COPY --from=build /source/package.json /app/
COPY --from=build /source/dist/bin /app/bin
USER 1000
# tini reaps what a killed git leaves behind.
ENTRYPOINT ["/sbin/tini", "--", "node", "/app/bin/inventory.js"]
CMD ["operator"]
