# SPDX-License-Identifier: BSD-3-Clause
# Pristine Linux and TF-A, from Debian. Nothing writes into these trees.

TFA_SRC := $(BUILD)/src/tf-a

.PHONY: tf-a-source linux-source
tf-a-source: host-packages
	@scripts/fetch-tf-a

$(TFA_SRC): | tf-a-source ;

linux-source: host-packages
	@scripts/unpack-linux
