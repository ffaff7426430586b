# SPDX-License-Identifier: GPL-2.0

obj-y := blur.o boot.o bounce.o frames.o image.o ledger.o preview.o process.o resume.o supply.o
obj-y += loaded.o uaccess.o
obj-$(CONFIG_SWAP) += swap.o
