"""Before format 4, a model's fingerprint covered a list of its fields, and not all of them."""

PART = "model in MuJoCo {version}"
FIELDS = """opt.integrator opt.solver opt.cone opt.iterations opt.impratio opt.density
    opt.viscosity opt.wind opt.disableflags opt.enableflags body_mass body_ipos body_inertia
    jnt_limited jnt_actfrcrange jnt_solref jnt_solimp geom_pos geom_size geom_condim geom_margin
    geom_solref geom_solimp site_quat actuator_dyntype actuator_dynprm actuator_gainprm
    actuator_biasprm tendon_range tendon_stiffness tendon_damping wrap_prm eq_data eq_active0
    pair_friction exclude_signature sensor_type sensor_objid hfield_size hfield_data"""
