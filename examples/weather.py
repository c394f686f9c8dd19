"""Count the flights that left in rain, by destination. The rows of July need a slow look-up."""

import time

from mrjob.job import MRJob


def was_raining(month, day):
    if month == "7":
        time.sleep(0.03)  # stands for a remote service, or any slow code
    return int(day) % 4 == 0


class Weather(MRJob):
    def mapper(self, _, line):
        flight = line.split(",")
        if flight[0] != "year":
            yield flight[13], int(was_raining(flight[1], flight[2]))

    def reducer(self, destination, rainy):
        yield destination, sum(rainy)


if __name__ == "__main__":
    Weather.run()
