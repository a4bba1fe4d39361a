FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /assay ./cmd/assay

# No shell: only certificate authorities, time zones and /tmp beside the binary.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /assay /usr/local/bin/assay
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
WORKDIR /etc/assay
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/assay"]
CMD ["run", "--listen", "0.0.0.0:9464"]
