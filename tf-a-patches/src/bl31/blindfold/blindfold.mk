# SPDX-License-Identifier: BSD-3-Clause
# Links the Guardian (BLINDFOLD_OBJECT), the device's secret (BLINDFOLD_SECRET) and the owner's
# list of signers (BLINDFOLD_SIGNERS) into BL31.

ifneq (${SPD},none)
        $(error The Guardian takes every lower level to be non-secure, so SPD must be none)
endif

BL31_SOURCES	+=	$(addprefix bl31/blindfold/,fault.S halt.c secret.S setup.c signers.S)
BL31_LIBS	+=	${BLINDFOLD_OBJECT}
BL31_CPPFLAGS	+=	-DBLINDFOLD_SECRET='"${BLINDFOLD_SECRET}"'
BL31_CPPFLAGS	+=	-DBLINDFOLD_SIGNERS='"${BLINDFOLD_SIGNERS}"'

${BUILD_PLAT}/bl31/bl31.elf: ${BLINDFOLD_OBJECT}
${BUILD_PLAT}/bl31/secret.o: ${BLINDFOLD_SECRET}
${BUILD_PLAT}/bl31/signers.o: ${BLINDFOLD_SIGNERS}
