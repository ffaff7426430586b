# SPDX-License-Identifier: BSD-3-Clause
# Links the Guardian (BLINDFOLD_OBJECT) and the device's secret (BLINDFOLD_SECRET) into BL31.

ifneq (${SPD},none)
        $(error The Guardian takes every lower level to be non-secure, so SPD must be none)
endif

BL31_SOURCES	+=	bl31/blindfold/secret.S bl31/blindfold/setup.c
BL31_LIBS	+=	${BLINDFOLD_OBJECT}
BL31_CPPFLAGS	+=	-DBLINDFOLD_SECRET='"${BLINDFOLD_SECRET}"'

${BUILD_PLAT}/bl31/bl31.elf: ${BLINDFOLD_OBJECT}
${BUILD_PLAT}/bl31/secret.o: ${BLINDFOLD_SECRET}
