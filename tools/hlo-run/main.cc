#include "hlo/driver/run_main.h"
#include "hlo/proto/proto.h"
#include "tools/hlo-run/platforms.h"

int main(int argc, char** argv) {
  return hlo::HloRunMain(argc, argv, hlo::Platforms(), hlo::ReadProto);
}
