# `make image` writes dist/trueup-image.tar. With PUSH=HOST/REPOSITORY:TAG it also stores the image there.
IMAGE_ARCHS ?= $(shell go env GOARCH)
IMAGE_CERTS ?= /etc/ssl/certs/ca-certificates.crt
IMAGE_CERTS_LICENSE ?= /usr/share/doc/ca-certificates/copyright

.PHONY: image
image:
	for arch in $(IMAGE_ARCHS); do \
		GOOS=linux GOARCH=$$arch go build -trimpath -ldflags '-s -w -X main.release=$(VERSION)' -o dist/image/$$arch/trueup ./cmd/trueup || exit; \
		go run -trimpath ./cmd/notices -platform linux/$$arch -out dist/image/$$arch/THIRD-PARTY-NOTICES ./cmd/trueup || exit; \
		printf '\n--- The certificate authorities of this image\n\n' | \
			cat - '$(IMAGE_CERTS_LICENSE)' >> dist/image/$$arch/THIRD-PARTY-NOTICES || exit; \
	done
	go run ./cmd/image -certs '$(IMAGE_CERTS)' -version '$(VERSION)' -push '$(PUSH)' -out dist/trueup-image.tar \
		$(foreach arch,$(IMAGE_ARCHS),$(arch)=dist/image/$(arch))
