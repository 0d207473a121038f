CORE += \
	core/record/arm_caveats.c core/record/arm_observations.c core/record/assess.c \
	core/record/gate.c core/record/identity.c core/record/inputs.c core/record/record.c \
	core/record/pool.c core/record/record.h core/record/seal.c core/record/soundness.c
