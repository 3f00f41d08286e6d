FROM node:22-alpine AS build
WORKDIR /app
COPY package.json package-lock.json kube-inventory-*.tgz ./
RUN npm ci --ignore-scripts
COPY tsconfig.json *.ts ./
RUN npm run build && npm prune --omit=dev

FROM node:22-alpine
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
USER 1000
ENTRYPOINT ["node", "dist/operator.js"]
