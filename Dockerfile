FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build

FROM node:24-slim
ENV NODE_ENV=production
# Otherwise glibc keeps free memory for each of V8's threads.
ENV MALLOC_ARENA_MAX=2
# No package.json stands beside it, so the extension marks the bundle as an ES module.
COPY --from=build /src/dist/webhookset.js /app/webhookset.mjs
COPY --from=build /src/dist/chunks /app/chunks
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 9443 8081
ENTRYPOINT ["node", "/app/webhookset.mjs"]
CMD ["run"]
