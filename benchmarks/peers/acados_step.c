/* acados' "custom update" hook, used so that a whole step costs one call from Python.
   data holds x0, p, the reference of every node, and then room for the first input.
   Without that room, nothing is solved. */

#include "acados_c/ocp_nlp_interface.h"
#include "acados_solver_peer.h"

int custom_update_init_function(peer_solver_capsule *capsule) { return 0; }
int custom_update_terminate_function(peer_solver_capsule *capsule) { return 0; }

int custom_update_function(peer_solver_capsule *capsule, double *data, int length)
{
    ocp_nlp_config *config = capsule->nlp_config;
    ocp_nlp_dims *dims = capsule->nlp_dims;
    ocp_nlp_in *in = capsule->nlp_in;
    ocp_nlp_out *out = capsule->nlp_out;
    double *end = data + length;

    ocp_nlp_constraints_model_set(config, dims, in, out, 0, "lbx", data);
    ocp_nlp_constraints_model_set(config, dims, in, out, 0, "ubx", data);
    data += PEER_NX;
    peer_acados_set_p_global_and_precompute_dependencies(capsule, data, PEER_NP_GLOBAL);
    data += PEER_NP_GLOBAL;
    /* A node's parameters are its reference, its guess of the state, and its interval. */
    for (int node = 0; node <= PEER_N; node++) {
        double *parameter = in->parameter_values[node];
        for (int i = 0; i < PEER_NP - PEER_NX - 1; i++)
            *parameter++ = *data++;
        ocp_nlp_out_get(config, dims, out, node, "x", parameter);
    }
    if (data == end)
        return 0;

    int status = peer_acados_solve(capsule);
    ocp_nlp_out_get(config, dims, out, 0, "u", data);
    return status;
}
