# SPDX-License-Identifier: GPL-2.0

obj-y := blur.o boot.o bounce.o devices.o failed.o frames.o gifts.o image.o layout.o ledger.o
obj-y += loaded.o objects.o preview.o process.o resume.o runtime.o supply.o uaccess.o
obj-y += debug.o delivery.o entries.o trace.o wake.o
obj-$(CONFIG_EPOLL) += epoll.o
obj-$(CONFIG_SWAP) += swap.o
