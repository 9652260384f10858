// Every tunable number of the controller, each with its reason. docs/control.md says where each one enters.
// A share is a fraction of 1. "Depth" is the share of the unlocked clock's cycles that a ceiling removes.
#pragma once

#include <array>
#include <cstddef>

#include "common/base/units.h"

namespace flyball::governor::tuning {

// ---- Sensing

/// An H100's GPM counters describe the time about this long before they are read.
constexpr Seconds kCounterLag{0.1};
/// NVML's utilisation is the last whole window, of 1/6 s on some models and of 1 s on others.
constexpr Seconds kQuickUtilizationLag{0.15};
constexpr Seconds kSlowUtilizationLag{1.95};
/// The slowest published clock switch takes 0.48 s. After this long, the clock is believed as it is read.
constexpr Seconds kLongestSwitch{0.55};
/// What looks like a driver's clamp may be another tool's brief lock, so a higher ceiling is tried again
/// after a wait. Under a real clamp each try costs a tick or two at its clock, so the wait doubles, up to the
/// most.
constexpr Seconds kFirstClampWait{60}, kMostClampWait{3600};
/// Two clock readings this close are the same clock. It is about one step of an NVIDIA GPU's list.
constexpr double kSameClock = 0.01;
/// A GPU that is less busy than this has no work. An H100 that only holds a context shows 0.00006.
constexpr double kIdleBusy = 0.0005;
/// Idleness that lasts this long is a pause in the job. Shorter gaps are part of its rhythm.
constexpr Seconds kPause{0.5};
/// A counter under the first level serves only if there is no stronger one, since side work may drive it.
/// Under the second it is of no use: an idle H100 shows 0.000005 of its DRAM bandwidth.
constexpr double kStrongSignal = 0.003;
constexpr double kFaintSignal = 1e-4;
/// Transfers count as work from this many GB/s. An idle H100 shows 0.003.
constexpr double kLeastTransfer = 0.5;
/// In published A100 logs DRAM traffic follows speed within 0.3 points above this share, and 5 under it.
constexpr double kReliableDram = 0.02;
/// At the power limit, NVML's clock was measured up to this much above the true one.
constexpr double kMostOverstated = 0.11;
/// It was at least this much above where kernels of several kinds took turns on real data, as in a prefill.
constexpr double kLeastOverstated = 0.025;
/// A job counts as power-limited if this share of its unlocked readings is throttled.
constexpr double kPowerLimited = 0.2;
/// The pipes' utilisation during arithmetic-bound work, such as an LLM's prefill: about 0.62 on an H100.
constexpr double kFullArithmetic = 0.62;
/// Work that moves this share of the DRAM bandwidth may be an LLM's decoding, which batches its requests.
constexpr double kFullStreaming = 0.25;

// ---- Identification

/// The depths at which a response curve has a value of its own. They are densest where budgets bind.
constexpr std::array kKnots = {0.0, 0.02, 0.045, 0.075, 0.11, 0.15, 0.2, 0.26, 0.33, 0.42, 0.53, 0.68, 1.0};
/// Readings are averaged in blocks of this length, which is long against the counters' lag.
constexpr Seconds kBlock{1};
/// A phase that resumes gets a new ceiling, which spoils its first readings, but in a trial it does not. So
/// that like is compared with like, nothing is learned from this much of any return.
constexpr Seconds kResuming{0.7};
/// The readings that a phase keeps: ten minutes' worth at the quickest sampling, and fifty at the slowest.
constexpr std::size_t kHistory = 3000;
/// A fit costs in proportion to the history and changes the model in inverse proportion, so it waits until
/// the history has grown by the first share, or by the second if a trial has ended.
constexpr double kRefitGrowth = 0.1, kTrialRefitGrowth = 1.0 / 60;
/// The unlocked clock drifts with the board's temperature over minutes, so its readings fade over this time.
constexpr Seconds kClockMemory{120};

/// A curve's slope starts at `near` and tends to `far` over a depth of `reach`. Its deviation is `smooth` in
/// a way that neighbouring depths share, `rough` in a way that they do not, and `tilt` for each unit of the
/// mix.
struct CurvePrior {
  double near, far, reach, smooth, rough, tilt;
};
/// Slopes this far apart in depth have a correlation of 1/e. Measured curves bend once, over about this
/// range.
constexpr double kSlopeReach = 0.4;
/// Lost time, for arithmetic-bound work. Measured slopes lie between 0 and 1, and rise with depth.
constexpr CurvePrior kLossPrior{0.75, 0.9, 0.8, 0.27, 0.1, 0.4};
/// The same slope's start for work that saturates the memory.
constexpr double kMemoryBoundSlope = 0.2;
/// Power falls about twice as fast as the clock while the voltage falls with it, and then slowly.
constexpr CurvePrior kPowerPrior{1.9, 0.3, 0.2, 0.5, 0.15, 0.5};
/// The share of a busy GPU's power that it draws with no work, and how unsure that is.
constexpr double kRestingShare = 0.25;
constexpr double kRestingDeviation = 0.3;
/// Gaps between kernels stretch with the clock by up to this share.
constexpr double kGapSlope = 0.05;
/// What tracing is taken to cost until it is measured: the most that was seen on a real GPU.
constexpr double kWorstTracingCost = 0.2;

/// A block's noise is taken to be this until measured. The guess counts for so many blocks.
constexpr double kGuessedNoise = 0.015;
constexpr double kGuessedBlocks = 2;
/// No counter is trusted to be quieter than this in one block. The quietest real recordings have 0.15%.
constexpr double kLeastNoise = 0.002;
/// The correlation of neighbouring blocks' noise, until measured, and the most that is believed.
constexpr double kGuessedCorrelation = 0.3;
constexpr double kMostCorrelation = 0.9;
/// One signal overrules the others if it shows more loss than they do by this many deviations.
constexpr double kDissent = 3;
/// A counter may have done so by chance on few blocks, so it overrules only while it shows this many more.
constexpr double kLastingDissent = 1;
/// Estimates are compared at this quantile of the depths held, since deeper ones show a difference best.
constexpr double kComparedDepth = 0.8;
/// Two estimates whose deviations are within this ratio are about as sure.
constexpr double kAsSure = 1.3;
/// A counter that is noisier than this by itself shows the changes of the mix, not the job's speed.
constexpr double kMostNoiseAlone = 0.15;
/// The readings with the least idle time, up to this share of all, are taken to have no stall in them.
constexpr double kStallFree = 0.025;
/// That holds only if their idle times span less than this share of the way to the median. For normal noise
/// it is 0.25.
constexpr double kSharpEdge = 0.1;
/// The least of n readings lies under the quantile at this figure over n, 24 times in 25.
constexpr double kLeastOdds = 3.2;
/// Memory utilisation that stops at 100% is of no use once it shows less than this share of a change in
/// speed.
constexpr double kLeastGain = 0.15;
/// Whole percents begin to be dithered at the first variance, and are sure to be at the second. Their
/// rounding error is then the third figure over their deviation.
constexpr double kDitherBegins = 0.03, kFullDither = 0.15, kDitheredError = 0.04;
/// Above this busy share rounding errs alike at every clock. Under kGapless, idle time is a signal of its
/// own.
constexpr double kAlwaysBusy = 0.95;
/// Ceilings deeper than those measured are trusted to hide at most this many times as much.
constexpr double kSlackReach = 1.5;
/// A probe's iterations can time a block only if they end at least this often.
constexpr Seconds kLongestIteration{0.3};

// ---- Phases

/// A job keeps the models of this many phases. The one that ran least of late makes room.
constexpr std::size_t kMostPhases = 8;
/// A phase's usual behaviour is that of its last so many readings.
constexpr std::size_t kSignatureReadings = 300;
/// The least deviations of a phase's mix, pace, power and busy share, as logarithms. Smaller changes are left
/// to the regression. They include what a rank sees when another host's clock moves.
constexpr std::array kLeastSpread = {0.04, 0.025, 0.015, 0.02};
/// A reading this many deviations from a phase does not belong to it.
constexpr double kMisfit = 4.5;
/// The log-likelihood that another known phase must gain to take over, and what it forfeits at each reading.
constexpr double kSwitchEvidence = 4;
constexpr double kSwitchDrift = 1;
/// Unknown behaviour becomes a phase of its own after this long. A new job is measured unlocked for as long.
constexpr Seconds kNewPhase{1.5};
/// A reading that is less busy than this says too little about the mix.
constexpr double kLeastBusyToClassify = 0.1;
/// A phase is split by its mix if the halves' means are this far apart, and if the mix stays on its side for
/// this long on average. That is looked for from this age on, and again at each doubling.
constexpr double kStagesApart = 0.12;
constexpr Seconds kShortestStage{0.85};
constexpr Seconds kFirstSplit{12};
/// The time over which each phase's share of the job is averaged.
constexpr Seconds kShareMemory{90};
/// From a change of phase until the clock has followed it: the counters' lag, a tick or so, and a switch.
constexpr Seconds kReaction{0.5};

// ---- Budget

/// The budget holds over the job's life, and over any stretch of work of this length.
constexpr Seconds kBudgetWindow{300};
/// The account is kept in slices of this length, and prices this many of them again with each new model.
constexpr Seconds kSlice{10};
constexpr std::size_t kOpenSlices = 60;
/// The account charges this many deviations more than the likeliest loss, so 24 jobs in 25 end under budget.
constexpr double kAccountDeviations = 1.8;
/// The window has a smaller margin, so that a job can later use the budget that it left while it was unsure.
constexpr double kWindowDeviations = 1;
/// A young job may end before it is repaid, and its noise is measured on little. So its account and its
/// choice of clock both have this many deviations more of margin, which fade over this time.
constexpr double kYouthDeviations = 2;
constexpr Seconds kYouth{60};
/// Debt is repaid within this share of the job's age, and within these limits. Credit is spent more slowly,
/// which keeps the clock steady.
constexpr double kRepayShareOfAge = 0.15;
constexpr Seconds kQuickestRepay{2};
constexpr Seconds kSlowestRepay{20};
constexpr Seconds kSpendOver{25};
/// However much credit there is, the slowdown planned for any moment stays under this many budgets.
constexpr double kMostThroughput = 2;
constexpr double kMostLatency = 1.5;
/// A job runs at the pace of its slowest host, so hosts that spent their credit in turns would add up their
/// losses.
constexpr double kMostForRanks = 1.1;
/// Budget that is left unspent is valued at this share of the price of slowdown. So a job whose speed falls
/// in one step takes turns on its two sides, and is not held where it loses much and saves little. At the
/// full price, the ceiling would also jump across every slight dent in a curve.
constexpr double kWorthOfCredit = 0.8;
/// A ceiling's saving is taken this many deviations high, so that one which might be cheaper gets tried.
constexpr double kSavingOptimism = 1;
/// A fit knows its noise, but not that the model's form is inexact, as it is while a board warms. That errs
/// by about this share of the saving, however long the job runs.
constexpr double kSavingModelError = 0.025;
/// A curve can bend sharply, so the ceiling goes at most this much deeper than any that a trial has measured.
constexpr double kTrustRegion = 0.18;
/// A job that can afford less than this share of its budget is shown as paying back.
constexpr double kBehind = 0.6;

// ---- Servers and idle time

/// A queue builds and drains over about the time that a request takes, so the load is averaged over this.
constexpr Seconds kLoadMemory{1.2};
/// A server carries every delay until its queue empties, so a surge counts this soon.
constexpr Seconds kSurgeMemory{0.4};
/// What kind of server a job is goes by this much of its latest work.
constexpr Seconds kQueueMemory{120};
/// At this load a server is saturated: its queue magnifies a delay without limit, so it is left alone.
constexpr double kSaturated = 0.9;
/// A reading this busy has no gaps. A job with this share of its work in such readings may be an LLM server.
constexpr double kGapless = 0.9;
constexpr double kMostlyGapless = 0.7;
/// Requests that arrive at random make the busy share vary from one reading to the next, and the longer they
/// are, the more. Work that varies less than requests of this length would is paced, and forms no queue.
constexpr Seconds kShortestRequest{1e-4};
/// Decoding a small batch takes this much arithmetic for its DRAM traffic.
constexpr double kDecodeArithmetic = 0.05;
/// At least this share of an LLM server's arithmetic is prefill.
constexpr double kPrefillOfArithmetic = 0.65;
/// The time to the first token may rise by this many budgets.
constexpr double kFirstTokenBudgets = 2;
/// A job whose load deviates by less than this is not driven by requests, and its lost time makes it longer.
constexpr double kSteadyLoad = 0.03;
/// Unlocked, a server would spend only a part of the time that it gains at rest, and the other part on
/// smaller batches. The part is at least the first figure, which is also how unsure it is, and grows with the
/// idle share.
constexpr double kLeastRested = 0.15;
constexpr double kRestedPerIdle = 1.4;
/// Below this share of the top clock, the voltage and so the idle power hardly fall.
constexpr double kIdleClock = 0.64;
/// Idle power drifts by about this share as the board cools.
constexpr double kIdleDrift = 0.02;
/// A pause is likely to last as long again as it has. From this length on, that saves more than waking costs.
constexpr Seconds kIdleAfter{2};
/// A job that earns this many times the cost of waking from one pause to the next needs no credit for it.
constexpr double kEarnedPerWake = 3;
/// After this long, a job with no credit and no debt may borrow what waking costs.
constexpr Seconds kLongPause{60};

// ---- Trials

/// A trial gives one block, and may begin every so many ticks. 2.6 s shares no small multiple with the round
/// periods that jobs tend to have.
constexpr int kSlotTicks = 13;
/// A phase of this age or less has a trial in every slot. After that their rate falls as 1 / age.
constexpr Seconds kDenseTrials{4.5};
/// Trials never come less often than in this share of the slots, which is about every three minutes.
constexpr double kLeastTrialRate = 1.0 / 64;
/// A server may hold only 1.5 budgets, so it cannot make up for more time in trials than this.
constexpr double kMostLatencyDuty = 0.22;
/// The job is expected to run at least this much longer, when a trial's cost is weighed against its use.
constexpr Seconds kHorizon{60};
/// Leaving a share of the budget unspent costs this many times as much as spending that share of the time in
/// trials, since the budget that a trial does not use is spent later.
constexpr double kPriceOfMargin = 22;
/// Deeper down, spending it later saves less, as the voltage nears its floor. At this depth the price is
/// half.
constexpr double kBendDepth = 0.07;
/// Trials also measure the saving, which is to be known within this deviation after ten minutes.
constexpr double kSavingDeviation = 0.01;
/// The noise and the depth that a job on several GPUs is taken to have. Its hosts cannot talk, so they
/// must all work out the same rate of trials from its age alone.
constexpr double kCommonNoise = 0.012;
constexpr double kCommonDepth = 0.26;
/// A GPU that sends this many GB/s to its host may be a rank that talks to other hosts.
constexpr double kLeastRankTraffic = 0.05;
/// Tracing can cost a launch-heavy job a fifth of its speed, so it runs for one part in this many.
constexpr int kTraceOneIn = 50;
/// What tracing can cost a job for good must fit in its budget.
constexpr double kLeastBudgetForTracing = 0.04;

// ---- Actuation and sampling

/// A write spoils two readings, so the ceiling moves by less than this share only this seldom.
constexpr double kSmallMove = 0.03;
constexpr Seconds kSmallMoveEvery{5};
/// Reading a GPU costs a millisecond or more. A phase of this age, with this share of its job's time, is read
/// only every so many ticks.
constexpr Seconds kSteadyAge{60};
constexpr double kSteadyShare = 0.9;
constexpr int kLongestSleep = 5;
/// The energy counter takes 3 ms to read, so it is read on every tick only if power readings are this noisy.
constexpr double kNoisyPower = 0.03;
/// GPUs whose jobs began this close together, and whose readings are this close, may be ranks of one job.
constexpr Seconds kBegunTogether{1.5};
constexpr double kAlike = 0.1;
/// `--power-cap` shares the watts out this often, and makes up for an excess over this time.
constexpr Seconds kShareCapEvery{2.5};
constexpr Seconds kMakeUpOver{10};
/// Time under the cap earns little, and a cap that cannot be met must not wind up, so the target stays within
/// these shares of it.
constexpr double kMostAboveCap = 0.02, kMostUnderCap = 0.5;

// ---- Progress

/// Seconds whose ratios of arithmetic to memory traffic differ by less than this logarithm are the same work.
constexpr double kSameMix = 0.25;
/// The usual pace is this quantile of the last so many seconds. It is over the median so that a slowdown
/// which lasts does not soon become usual.
constexpr double kUsualQuantile = 0.72;
constexpr std::size_t kPaceSeconds = 300;
/// The yardstick follows that quantile when they differ by this share, or by this time over the job's age.
constexpr double kYardstickSlack = 0.08;
constexpr Seconds kYardstickSettling{2};
/// A second that is this much quicker and steady within half as much, or is far quicker, ends a warm-up.
constexpr double kQuicker = 0.04;
constexpr double kFarQuicker = 0.6;

}  // namespace flyball::governor::tuning
