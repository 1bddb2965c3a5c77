# `make dist` fills dist/ with the files of a release. It needs GNU tar, gzip, dpkg-deb and rpmbuild.
# The same commit gives the same bytes, whatever the folder, the user, the clock or the umask.

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
SOURCE_DATE_EPOCH ?= $(shell test -e .git && git log -1 --format=%ct || echo 0)

STAGE := dist/.stage
NATIVE := $(if $(filter dist,$(MAKECMDGOALS)),$(shell go env GOHOSTOS)_$(shell go env GOHOSTARCH))
RELEASES := $(addprefix dist/trueup_$(VERSION)_,$(subst /,_,$(PLATFORMS)))
# In dpkg's order and in rpm's, it is a tilde that puts 1.0.0-rc1 before 1.0.0.
PACKAGE_VERSION := $(subst -,~,$(VERSION))
DEBS := $(patsubst linux/%,dist/trueup_$(VERSION)_%.deb,$(filter linux/%,$(PLATFORMS)))
RPMS := $(DEBS:.deb=.rpm)
# The source files that the docs link to are installed with them.
LINKED_SOURCES = $(sort $(patsubst ../%,%,$(shell grep -oh '\.\./modules/[a-z_/]*\.go' docs/*.md)))
RPM_ARCH_amd64 := x86_64
RPM_ARCH_arm64 := aarch64

# A builder's own settings must not reach the binary. An empty GOFLAGS would let `go env -w` through.
RELEASE_GO := GOFLAGS=-trimpath GOWORK=off GOAMD64=v1 GOARM64=v8.0 go
# $(call settle,FOLDER) gives all that is in it fixed modes and times.
settle = chmod -R u=rwX,go=rX,a-s $(1) && find $(1) -exec touch -d @$(SOURCE_DATE_EPOCH) {} +

.PHONY: dist dist-empty
.PRECIOUS: $(STAGE)/%/trueup $(STAGE)/%/licenses

dist: $(addsuffix .tar.gz,$(RELEASES)) $(DEBS) $(RPMS) dist/trueup.schema.json
	rm -rf $(STAGE)
	cd dist && sha256sum $(sort $(notdir $^)) > SHA256SUMS

dist-empty:
	$(if $(filter v%,$(VERSION)),$(error VERSION is $(VERSION); leave out the v))
	rm -rf dist

$(STAGE)/%/trueup: dist-empty
	GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*)) \
		$(RELEASE_GO) build -buildvcs=false -ldflags '-s -w -X main.release=$(VERSION)' -o $@ ./cmd/trueup

# Each platform links other packages, and so has notices of its own.
$(STAGE)/%/licenses: dist-empty
	mkdir -p $@/trueup
	$(RELEASE_GO) run ./cmd/notices -platform $(subst _,/,$*) -out $@/trueup/THIRD-PARTY-NOTICES ./cmd/trueup

dist/trueup.schema.json: $(STAGE)/$(NATIVE)/trueup
	$< schema > $@

# What every archive and package holds beside the binary and its notices, laid out as in /usr/share.
$(STAGE)/share: $(STAGE)/$(NATIVE)/trueup dist/trueup.schema.json
	mkdir -p $(addprefix $@/,bash-completion/completions zsh/vendor-completions fish/vendor_completions.d trueup doc/trueup)
	$< completion bash > $@/bash-completion/completions/trueup
	$< completion zsh > $@/zsh/vendor-completions/_trueup
	$< completion fish > $@/fish/vendor_completions.d/trueup.fish
	$(RELEASE_GO) test -vet=off -count=1 ./cmd/trueup -run '^TestManual$$' -manual '$(CURDIR)/$@/man/man1'
	gzip -9n $@/man/man1/*.1
	cp dist/trueup.schema.json $@/trueup/
	cp -R $(wildcard README.md CHANGELOG.md LICENSE*) docs examples $@/doc/trueup/
	cp --parents $(LINKED_SOURCES) $@/doc/trueup/

dist/trueup_$(VERSION)_%.tar.gz: TOP = trueup_$(VERSION)_$*
dist/trueup_$(VERSION)_%.tar.gz: $(STAGE)/%/trueup $(STAGE)/%/licenses $(STAGE)/share
	mkdir $(STAGE)/$(TOP)
	cp -R $< $(STAGE)/share $(STAGE)/$(TOP)/
	cp -R $(STAGE)/$*/licenses $(STAGE)/$(TOP)/share/
	$(call settle,$(STAGE)/$(TOP))
	tar -C $(STAGE) --format=ustar --sort=name --owner=0 --group=0 --numeric-owner -I 'gzip -n' -cf $@ $(TOP)

# The first lines of a package's recipe, which lay out its /usr in TOP.
define lay-out-usr
mkdir -p $(TOP)/usr/bin
cp $< $(TOP)/usr/bin/
cp -R $(STAGE)/share $(TOP)/usr/
cp -R $(STAGE)/linux_$*/licenses $(TOP)/usr/share/
endef

dist/trueup_$(VERSION)_%.deb: TOP = $(STAGE)/deb_$*
dist/trueup_$(VERSION)_%.deb: $(STAGE)/linux_%/trueup $(STAGE)/linux_%/licenses $(STAGE)/share
	$(lay-out-usr)
	mkdir $(TOP)/DEBIAN
	cd $(TOP) && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum > DEBIAN/md5sums
	size=$$(find $(TOP)/usr -type f -exec cat {} + | wc -c) && \
		sed -e 's/@VERSION@/$(PACKAGE_VERSION)/' -e 's/@ARCH@/$*/' -e "s/@SIZE@/$$((size / 1024 + 1))/" .ci/deb-control > $(TOP)/DEBIAN/control
	$(call settle,$(TOP))
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) dpkg-deb --root-owner-group -Zgzip -z6 --build $(TOP) $@

# rpmbuild works in a temporary folder, since it cannot in one whose path has a space. That is its HOME too, which keeps ~/.rpmmacros out.
dist/trueup_$(VERSION)_%.rpm: TOP = $(STAGE)/rpm_$*
dist/trueup_$(VERSION)_%.rpm: $(STAGE)/linux_%/trueup $(STAGE)/linux_%/licenses $(STAGE)/share
	$(if $(RPM_ARCH_$*),,$(error rpm's name for $* is not known; set RPM_ARCH_$*))
	$(lay-out-usr)
	mv $(TOP)/usr/share/zsh/vendor-completions $(TOP)/usr/share/zsh/site-functions
	$(call settle,$(TOP))
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && \
		HOME=$$work FILES='$(CURDIR)/$(TOP)' SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) LC_ALL=C \
		rpmbuild -bb --quiet --nodeps --target $(RPM_ARCH_$*)-linux --define 'trueup_version $(PACKAGE_VERSION)' \
			--define "_topdir $$work" --define '_rpmfilename package.rpm' --define '_buildhost localhost' \
			--define 'use_source_date_epoch_as_buildtime 1' --define 'clamp_mtime_to_source_date_epoch 1' .ci/rpm-spec && \
		cp "$$work/RPMS/package.rpm" $@
