/* Lets exported.py call an export named `gustline`. A message is a count and that many doubles.
 * All that the controller is given lies on the heap at its exact size, for the sanitisers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gustline.h"

enum { INIT, STEP, SETPOINT, TRAJECTORY, STOP, TAKE_OFF, LAND, WEIGHTS, LIMITS, VEHICLE, BELIEF,
       OBSTACLES, INCLUDED };
#define KEPT 8
#define READ(field) take((gustline_real *)&(field), sizeof(field) / sizeof(gustline_real))
#define WRITE(field) give((gustline_real *)&(field), sizeof(field) / sizeof(gustline_real))
#define OPTION(record, field) ((record).has_##field = *next++ != 0, READ((record).field))

static double message[1 << 16], answer[256], *next, *last;
static gustline_controller *controller;
static gustline_trajectory kept[KEPT];

static gustline_real *take(gustline_real *values, size_t count) {
  for (size_t i = 0; i < count; ++i) values[i] = (gustline_real)*next++;
  return values;
}

static void give(const gustline_real *values, size_t count) {
  for (size_t i = 0; i < count; ++i) *last++ = values[i];
}

static const double *time_or_null(void) {
  next += 2;
  return next[-2] != 0 ? next - 1 : NULL;
}

static void step(void) {
  const double time = *next++;
  const bool engaged = *next++ != 0, overridden = *next++ != 0;
  gustline_state state;
  gustline_command command;
  gustline_real aim[3], prediction[GUSTLINE_NODES][3];
  OPTION(state, position), OPTION(state, quaternion_wxyz), OPTION(state, velocity);
  OPTION(state, body_rates), OPTION(state, specific_force), OPTION(state, rotor_speeds);
  OPTION(state, voltage);
  READ(command.thrust_fractions), READ(command.collective_thrust), READ(command.body_rates);
  gustline_step_overridden(controller, time, &state, overridden ? &command : NULL, engaged, &command);
  gustline_get_reference(controller, aim);
  gustline_get_prediction(controller, prediction);
  *last++ = command.status, *last++ = (double)strlen(gustline_diagnosis(command.cause));
  WRITE(command.thrust_fractions), WRITE(command.rotor_speeds), WRITE(command.throttles);
  WRITE(command.collective_thrust), WRITE(command.collective_throttle), WRITE(command.body_rates);
  WRITE(command.quaternion_wxyz), WRITE(aim), WRITE(prediction);
}

static int setpoint(void) {
  gustline_setpoint point;
  point.has_time = *next++ != 0, point.time = *next++;
  OPTION(point, position), OPTION(point, velocity), OPTION(point, acceleration);
  OPTION(point, yaw), OPTION(point, yaw_rate);
  return gustline_set_setpoint(controller, &point);
}

static int trajectory(void) {
  const double *start = time_or_null();
  gustline_trajectory *path = kept;
  while (path->breaks) ++path;
  path->pieces = (size_t)*next++;
  path->breaks = take(malloc((path->pieces + 1) * sizeof(gustline_real)), path->pieces + 1);
  path->coefficients = take(malloc(32 * path->pieces * sizeof(gustline_real)), 32 * path->pieces);
  return gustline_set_trajectory(controller, path, start);
}

static void free_unused_trajectories(void) {
  for (gustline_trajectory *path = kept; path < kept + KEPT; ++path) {
    if (path->breaks && !gustline_uses_trajectory(controller, path)) {
      free((void *)path->breaks), free((void *)path->coefficients);
      path->breaks = path->coefficients = NULL;
    }
  }
}

#define SET(kind) { gustline_##kind values; READ(values); return gustline_set_##kind(controller, &values); }

static int obey(int order) {
  gustline_real few[2];
  switch (order) {
    case INIT: gustline_init(controller); return 0;
    case STEP: step(); return 0;
    case SETPOINT: return setpoint();
    case TRAJECTORY: return trajectory();
    case STOP: gustline_stop(controller); return 0;
    case TAKE_OFF: return gustline_take_off(controller, *take(few, 1));
    case LAND: return gustline_land(controller, take(few, 2));
    case WEIGHTS: SET(weights)
    case LIMITS: SET(limits)
    case VEHICLE: SET(vehicle)
#if GUSTLINE_MAX_OBSTACLES /* the export that has everything */
    case INCLUDED: return gustline_set_trajectory(controller, &gustline_trajectory_flip, NULL);
    case BELIEF: {
      gustline_belief belief;
      gustline_get_belief(controller, &belief);
      WRITE(belief);
      return 0;
    }
    case OBSTACLES: {
      const double *time = time_or_null();
      const size_t count = (size_t)*next++;
      gustline_obstacle list[GUSTLINE_MAX_OBSTACLES + 2];
      for (size_t i = 0; i < count; ++i) {
        READ(list[i].center), READ(list[i].velocity), READ(list[i].radius);
        list[i].is_cylinder = *next++ != 0;
      }
      return gustline_set_obstacles(controller, list, count, time);
    }
#endif
    default: abort();
  }
}

int main(void) {
  double count;
  controller = malloc(sizeof *controller);
  while (fread(&count, sizeof count, 1, stdin) == 1) {
    if (fread(message, sizeof(double), (size_t)count, stdin) != (size_t)count) return 1;
    next = message + 1, last = answer + 2;
    answer[1] = obey((int)message[0]);
    free_unused_trajectories();
    answer[0] = (double)(last - answer - 1);
    fwrite(answer, sizeof(double), (size_t)(last - answer), stdout);
    fflush(stdout);
  }
  return 0;
}
