/* Answers each state on the emulator's standard input with a command. All numbers are doubles. */
#include "board.h"
#include "gustline.h"

static gustline_controller controller;

static void take(gustline_real *reals, const double *numbers, int count) {
  for (int i = 0; i < count; ++i) reals[i] = (gustline_real)numbers[i];
}

/* What the timer makes of 200,000 instructions. */
static double calibrate(void) {
  uint32_t passes = 100000;
  const uint32_t before = board_instructions();
  __asm__ volatile("1: subs %0, #1\n bne 1b" : "+r"(passes) : : "cc", "memory");
  return board_instructions() - before;
}

int main(void) {
  static const char input[] = "/dev/stdin", output[] = "/dev/stdout";
  const int in = board_open(input, sizeof input - 1, 0);
  const int out = board_open(output, sizeof output - 1, 1);
  double report = calibrate();
  struct {
    double time, position[3], quaternion_wxyz[4], velocity[3], body_rates[3], has_goal, goal[3];
    double speed_limit, tilt_limit, body_rate_limit; /* 0 to leave them as they are */
  } given;

  board_write(out, &report, sizeof report);
  gustline_init(&controller);
  if (gustline_set_trajectory(&controller, &gustline_trajectory_path, NULL)) return 1;
  while (board_read(in, &given, sizeof given)) {
    gustline_state state = {.has_position = true, .has_quaternion_wxyz = true,
                            .has_velocity = true, .has_body_rates = true};
    gustline_setpoint setpoint = {.has_position = given.has_goal > 0};
    gustline_command command;
    double answer[2 + GUSTLINE_ROTORS];
    take(state.position, given.position, 3);
    take(state.quaternion_wxyz, given.quaternion_wxyz, 4);
    take(state.velocity, given.velocity, 3);
    take(state.body_rates, given.body_rates, 3);
    take(setpoint.position, given.goal, 3);
    if (given.speed_limit > 0) {
      gustline_limits limits;
      gustline_get_limits(&controller, &limits);
      take(&limits.speed, &given.speed_limit, 1);
      take(&limits.tilt, &given.tilt_limit, 1);
      take(&limits.body_rate, &given.body_rate_limit, 1);
      if (gustline_set_limits(&controller, &limits)) return 1;
    }

    const uint32_t before = board_instructions();
    if (setpoint.has_position && gustline_set_setpoint(&controller, &setpoint)) return 1;
    gustline_step(&controller, given.time, &state, &command);
    answer[0] = board_instructions() - before;

    answer[1] = command.status;
    for (int i = 0; i < GUSTLINE_ROTORS; ++i) answer[2 + i] = command.thrust_fractions[i];
    board_write(out, answer, sizeof answer);
  }
  report = board_stack_used();
  board_write(out, &report, sizeof report);
  return 0;
}
