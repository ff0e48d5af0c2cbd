# From the repository's root: docker build -f examples/widget-operator/Dockerfile -t widget-operator:dev .
FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY src src
COPY examples/widget-operator examples/widget-operator
# node-fetch 2 brings its own URL, which loads the deprecated punycode module.
RUN npx esbuild examples/widget-operator/src/main.ts --outfile=main.mjs --bundle --platform=node --format=esm \
    --tsconfig=examples/widget-operator/tsconfig.json --alias:whatwg-url=node:url \
    --banner:js="import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);"

FROM node:24-slim
COPY --from=build /src/main.mjs /app/main.mjs
USER 65532:65532
ENTRYPOINT ["node", "/app/main.mjs"]
